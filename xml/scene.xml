<!-- The servicer; the scenario adds the target. The base's x axis points at the target; the grip is along y. -->
<mujoco model="capture">
  <compiler angle="radian"/>
  <option gravity="0 0 0" timestep="0.005" integrator="implicitfast"/>

  <custom>
    <numeric name="standoff" data="1.2"/>
    <numeric name="stowed" data="0 0.47 0 -2.26 0 -0.57 0  0 0.47 0 -2.26 0 -0.57 0"/>
  </custom>

  <visual>
    <global offwidth="1280" offheight="960"/>
    <headlight ambient="0.35 0.35 0.35" diffuse="0.4 0.4 0.4"/>
  </visual>

  <asset>
    <model name="gen3" file="gen3.xml"/>
  </asset>

  <default>
    <default class="boom">
      <geom type="capsule" size="0.046" rgba="0.45 0.47 0.5 1"/>
    </default>
    <default class="thruster">
      <general dyntype="filterexact" dynprm="0.05" ctrlrange="-10 10"/>
    </default>
    <default class="wheel">
      <general dyntype="filterexact" dynprm="0.05" ctrlrange="-5 5"/>
    </default>
  </default>

  <worldbody>
    <light type="directional" dir="0.3 0.5 -1" diffuse="0.6 0.6 0.55" castshadow="false"/>

    <body name="base">
      <freejoint name="base"/>
      <inertial pos="0 0 0" mass="200" diaginertia="21.3333 21.3333 21.3333"/>
      <geom name="hull" type="box" size="0.4 0.4 0.4" rgba="0.8 0.65 0.25 1"/>
      <geom name="left_boom" class="boom" fromto="0.4 0.4 0 0.7 0.4 0"/>
      <geom name="right_boom" class="boom" fromto="0.4 -0.4 0 0.7 -0.4 0"/>
      <site name="base" size="0.01"/>
      <frame pos="0.7 0.4 0" xyaxes="-1 1 0 0 0 1">
        <attach model="gen3" body="mount" prefix="left_"/>
      </frame>
      <frame pos="0.7 -0.4 0" xyaxes="-1 -1 0 0 0 -1">
        <attach model="gen3" body="mount" prefix="right_"/>
      </frame>
    </body>
  </worldbody>

  <actuator>
    <general name="thrust_x" class="thruster" site="base" gear="1 0 0 0 0 0"/>
    <general name="thrust_y" class="thruster" site="base" gear="0 1 0 0 0 0"/>
    <general name="thrust_z" class="thruster" site="base" gear="0 0 1 0 0 0"/>
    <general name="wheel_x" class="wheel" site="base" gear="0 0 0 1 0 0"/>
    <general name="wheel_y" class="wheel" site="base" gear="0 0 0 0 1 0"/>
    <general name="wheel_z" class="wheel" site="base" gear="0 0 0 0 0 1"/>
  </actuator>
</mujoco>
